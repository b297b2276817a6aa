# A CA, and a secret for each kind of certificate. The keys are also in Terraform's state, so encrypt that.

locals {
  certificates = toset(["server", "client", "cli"])
}

resource "tls_private_key" "ca" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_self_signed_cert" "ca" {
  private_key_pem       = tls_private_key.ca.private_key_pem
  is_ca_certificate     = true
  allowed_uses          = ["cert_signing"]
  validity_period_hours = 10 * 365 * 24

  subject {
    common_name = "Nomad CA"
  }
}

resource "tls_private_key" "nomad" {
  for_each = local.certificates

  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_cert_request" "nomad" {
  for_each = local.certificates

  private_key_pem = tls_private_key.nomad[each.key].private_key_pem
  dns_names       = ["${each.key}.global.nomad"]

  subject {
    common_name = "${each.key}.global.nomad"
  }
}

resource "tls_locally_signed_cert" "nomad" {
  for_each = local.certificates

  cert_request_pem      = tls_cert_request.nomad[each.key].cert_request_pem
  ca_cert_pem           = tls_self_signed_cert.ca.cert_pem
  ca_private_key_pem    = tls_private_key.ca.private_key_pem
  allowed_uses          = ["digital_signature", "server_auth", "client_auth"]
  validity_period_hours = 365 * 24
  early_renewal_hours   = 90 * 24
}

resource "aws_secretsmanager_secret" "tls" {
  for_each = local.certificates

  name = "prod/nomad-tls/${each.key}"

  # A secret that waits to be deleted would hold its name against the next apply, which makes new certificates anyway.
  recovery_window_in_days = 0
}

resource "aws_secretsmanager_secret_version" "tls" {
  for_each = local.certificates

  secret_id = aws_secretsmanager_secret.tls[each.key].id
  secret_string = jsonencode({
    ca   = tls_self_signed_cert.ca.cert_pem
    cert = tls_locally_signed_cert.nomad[each.key].cert_pem
    key  = tls_private_key.nomad[each.key].private_key_pem
  })
}
