# The smallest policy for a `nodeCredential`.

# Drains and purges nodes.
node {
  policy = "write"
}

# Sees whether their tasks have stopped. It must cover every namespace.
namespace "*" {
  capabilities = ["read-job"]
}
