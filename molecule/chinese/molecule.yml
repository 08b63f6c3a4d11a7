---
# A board with a Chinese locale, and an inventory saved on Windows. The tests run the playbooks.
{}
