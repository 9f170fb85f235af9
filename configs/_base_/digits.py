# The digit tasks' settings (Saito et al., 2018).
streams = dict(rgb=dict(augment="none"))
optimizer = dict(type="adam", lr=2e-4, weight_decay=5e-4, decay="none")
batch_size = 256
epochs = 200
epoch_size = "larger"
