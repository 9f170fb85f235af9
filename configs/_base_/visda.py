# VisDA-2017's one task. Its metric is the mean per class.
source = "data/visda/synthetic.txt"
target = "data/visda/real.txt"
