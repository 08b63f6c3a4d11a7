---
# The tutorial, then a term: the class list, devices, first login, former students, collecting homes, and removal.
{}
