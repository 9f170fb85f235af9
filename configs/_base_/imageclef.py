# The first task; --source and --target choose another.
source = "data/imageclef/i.txt"
target = "data/imageclef/p.txt"
