# The first task; --source and --target choose another.
source = "data/office31/amazon.txt"
target = "data/office31/webcam.txt"
