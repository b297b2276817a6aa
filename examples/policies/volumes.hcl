# The smallest policy for a `volumeCredential`.
# A namespace's name may stand in place of "*", with one block for each that has volumes.

namespace "*" {
  capabilities = ["host-volume-write"]

  # Only for `releasable` volumes. Put your manifest's name in place of "prod".
  variables {
    path "nomad-steward/prod/host-volumes/*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}

node {
  policy = "read"
}
