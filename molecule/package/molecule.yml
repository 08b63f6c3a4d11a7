---
# The collection as a new user installs it, outside the checkout. The tests run the playbooks.
{}
