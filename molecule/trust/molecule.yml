---
# Trust boundaries: students' files, board output and metacharacters in variables. The tests run the playbooks.
{}
