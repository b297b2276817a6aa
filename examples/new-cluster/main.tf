# A new Nomad cluster with TLS and ACLs, which Steward bootstraps. Before the first plan:
#   steward synth --vpc --auto-scaling-groups clients

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
    tls = { source = "hashicorp/tls", version = ">= 4.0" }
  }
}

variable "vpc_id" {
  type = string
}

variable "subnet_ids" {
  description = "Private subnets with NAT, one in each zone."
  type        = list(string)
}

variable "ami_id" {
  description = "An x86 image with the AWS CLI 2, jq, and Nomad's own package, whose service is not started."
  type        = string
}

variable "alarm_email" {
  type = string
}

module "steward" {
  source = "./steward.out"

  vpc                 = { id = var.vpc_id, subnet_ids = var.subnet_ids }
  addresses           = { apps = "https://${aws_lb.nomad.dns_name}:4646" }
  cluster_ingress     = { apps = { security_group_id = aws_security_group.api.id, port = 4646 } }
  auto_scaling_groups = { clients = aws_autoscaling_group.agent["client"].name }
  alarm_emails        = [var.alarm_email]

  # The deployment bootstraps the cluster, so the servers must be up and the certificates stored.
  depends_on = [aws_autoscaling_group.agent, aws_secretsmanager_secret_version.tls]
}

output "ci_token_secret_arn" {
  value = module.steward.token_secret_arns["apps/ci"]
}
