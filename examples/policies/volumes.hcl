# The smallest policy for a `volumeCredential`.
# A namespace's name may stand in place of "*", with one block for each that has volumes.

namespace "*" {
  capabilities = ["host-volume-write"]
}

node {
  policy = "read"
}
