# `steward synth` writes this module, around the CloudFormation template beside it. Do not edit it there.

terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  synth    = jsondecode(file("${path.module}/synth.json"))
  manifest = abspath("${path.module}/${local.synth.manifest}")

  # A zip is uploaded once under its name, so a damaged one would stay in the bucket.
  changed_files = [
    for name, hashes in merge(local.synth.sources, { for zip, hash in local.zips : "assets/${zip}" => [hash] }) :
    abspath("${path.module}/${name}") if !contains(hashes, try(filesha256("${path.module}/${name}"), ""))
  ]

  # What shapes the template is fixed by `steward synth`. These are the flags that the variables call for.
  flags = nonsensitive(sensitive(sort(compact([
    local.in_vpc ? "--vpc" : "",
    length(var.vpc_endpoints) == 0 ? "" : "--vpc-endpoints ${join(",", var.vpc_endpoints)}",
    length(var.auto_scaling_groups) == 0 ? "" : "--auto-scaling-groups ${join(",", keys(var.auto_scaling_groups))}",
    var.spot_interruptions ? "--spot-interruptions" : "",
    var.ec2_state_changes ? "--ec2-state-changes" : "",
    length(var.existing_secrets) == 0 ? "" : "--existing-secrets ${join(",", var.existing_secrets)}",
    var.encryption_key == null ? "" : "--encryption-key",
    length(var.referenced_keys) == 0 ? "" : "--referenced-keys ${join(",", var.referenced_keys[*].region)}",
    var.event_bus == null ? "" : "--event-bus",
    var.alarm_topic == null ? "" : "--alarm-topic",
    var.alarms ? "" : "--no-alarms",
    var.dashboard ? "" : "--no-dashboard",
    var.wait_for_clusters ? "" : "--no-wait-for-clusters",
    var.run_every_minutes == null ? "" : "--run-every ${var.run_every_minutes}",
    var.log_retention_days == null ? "" : "--log-retention ${var.log_retention_days}",
  ]))))
  synth_command = "steward -f '${local.manifest}' synth --out '${abspath(path.module)}'"

  parameters = merge(
    {
      AssetBucket      = local.bucket
      VpcId            = one(var.vpc[*].id)
      SubnetIds        = local.in_vpc ? join(",", var.vpc.subnet_ids) : null
      RouteTableIds    = local.in_vpc ? join(",", distinct(var.vpc.route_table_ids)) : null
      SecurityGroupId  = local.security_group_id
      EncryptionKeyArn = one(var.encryption_key[*].arn)
      EventBusArn      = one(var.event_bus[*].arn)
      AlarmTopicArn    = one(var.alarm_topic[*].arn)
    },
    { for index, key in var.referenced_keys : "ReferencedKey${index + 1}Arn" => key.arn },
    { for cluster, parameter in local.synth.addresses : parameter => lookup(var.addresses, cluster, null) },
    { for label, parameter in local.synth.groups : parameter => lookup(var.auto_scaling_groups, label, null) },
  )
}

resource "aws_cloudformation_stack" "this" {
  name         = local.synth.stack
  template_url = "https://s3.${data.aws_region.current.region}.${data.aws_partition.current.dns_suffix}/${local.bucket}/${aws_s3_object.template.key}"
  capabilities = ["CAPABILITY_IAM"]
  iam_role_arn = var.cloudformation_role_arn
  tags         = var.tags

  # The provider reads parameters back, but not template_url. Without Revision, an update that was rolled back would
  # leave an empty plan.
  parameters = merge(
    { Revision = local.template_hash },
    { for name in local.synth.parameters : name => lookup(local.parameters, name, null) },
  )

  # A deployment may wait for clusters and for Lambda's network interfaces, and then have to roll back.
  timeouts {
    create = "90m"
    update = "90m"
    delete = "90m"
  }

  depends_on = [
    aws_s3_object.zip,
    aws_vpc_security_group_egress_rule.functions,
    aws_vpc_security_group_ingress_rule.cluster,
  ]

  lifecycle {
    precondition {
      condition     = fileexists(local.manifest)
      error_message = "The manifest is not at ${local.manifest}. If it has moved, run `steward synth` again. Otherwise Terraform has copied the module away from it: give `source` a relative path."
    }
    precondition {
      condition     = length(local.changed_files) == 0 || !fileexists(local.manifest)
      error_message = "Changed or missing since `steward synth`: ${join(", ", local.changed_files)}. Run:\n  ${join(" ", concat([local.synth_command], local.synth.flags))}"
    }
    precondition {
      condition     = join(" ", local.flags) == join(" ", local.synth.flags)
      error_message = "The template was made for other variables than these. Run:\n  ${join(" ", concat([local.synth_command], local.flags))}"
    }
    precondition {
      condition     = join(",", keys(var.addresses)) == join(",", keys(local.synth.addresses))
      error_message = "`addresses` must name exactly the clusters that have no `address` in the manifest: ${jsonencode(keys(local.synth.addresses))}."
    }
    precondition {
      condition     = local.in_vpc || alltrue([for url in values(var.addresses) : startswith(url, "https://")])
      error_message = "Outside a VPC, an http address would carry the management token across the internet in the clear. Use https, or give `vpc`."
    }
    precondition {
      condition     = local.in_vpc || (var.security_group == null && length(var.cluster_ingress) == 0)
      error_message = "`security_group` and `cluster_ingress` need `vpc`."
    }
    precondition {
      condition     = !contains(local.synth.parameters, "RouteTableIds") || local.parameters.RouteTableIds != ""
      error_message = "The endpoint for S3 needs the subnets' route tables. Give `vpc` its `route_table_ids`."
    }
  }
}

resource "aws_sns_topic_subscription" "alarm_email" {
  for_each = var.alarm_emails

  topic_arn = local.alarm_topic_arn
  protocol  = "email"
  endpoint  = each.key

  # The stack's outputs are unknown during each update, and a new subscription would have to be confirmed again.
  lifecycle {
    ignore_changes       = [topic_arn]
    replace_triggered_by = [terraform_data.alarm_topic]
  }
}

resource "terraform_data" "alarm_topic" {
  triggers_replace = [aws_cloudformation_stack.this.id, local.parameters.AlarmTopicArn]
}
