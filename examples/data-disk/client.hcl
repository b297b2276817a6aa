# The node's id, its volumes' records and their directories all live under data_dir.
# Mount the data disk at /mnt/data on every instance that takes it.
data_dir = "/mnt/data/nomad"
