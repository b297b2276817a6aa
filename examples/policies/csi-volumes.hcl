# What a `volumeCredential` needs for `csiVolumes`. Put your manifest's name in place of "prod".

namespace "*" {
  capabilities = ["csi-list-volume", "csi-read-volume", "csi-write-volume"]

  variables {
    path "nomad-steward/prod/csi-volumes/*" {
      capabilities = ["read", "write"]
    }
  }
}

plugin {
  policy = "read"
}
