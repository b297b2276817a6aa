# The Nomad provider logs in with a token that Steward rotates.

terraform {
  required_providers {
    aws   = { source = "hashicorp/aws" }
    nomad = { source = "hashicorp/nomad" }
  }
}

# A data source would write the token into the state and into each saved plan.
ephemeral "aws_secretsmanager_secret_version" "nomad" {
  secret_id = "prod/apps/ci"
}

locals {
  token = jsondecode(ephemeral.aws_secretsmanager_secret_version.nomad.secret_string)
}

provider "nomad" {
  address   = local.token.address
  secret_id = local.token.secret_id
}
