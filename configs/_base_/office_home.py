# The first task; --source and --target choose another.
source = "data/office_home/art.txt"
target = "data/office_home/clipart.txt"
