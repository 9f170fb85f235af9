# The digit tasks' settings, from the code of Saito et al. (2018). It also passes the domains
# through BN apart, and tests with mostly the target's statistics: `passes="per_domain"`.
streams = dict(rgb=dict(augment="none"))
optimizer = dict(type="adam", lr=2e-4, weight_decay=5e-4, decay="none")
batch_size = 256
