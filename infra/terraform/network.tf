# The security group is made here and not in the stack, whose first deployment already calls the clusters.

locals {
  # An id may be sensitive, as from Parameter Store. Whether there is one is not, and `for_each` would refuse that.
  in_vpc = nonsensitive(sensitive(var.vpc != null))

  makes_security_group = local.in_vpc && var.security_group == null
  security_group_id    = one(concat(aws_security_group.functions[*].id, var.security_group[*].id))
}

resource "aws_security_group" "functions" {
  count = local.makes_security_group ? 1 : 0

  name_prefix = "${local.synth.stack}-"
  description = "The functions of Steward"
  vpc_id      = var.vpc.id
  tags        = var.tags

  # The functions must leave a group before it can be deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_vpc_security_group_egress_rule" "functions" {
  count = local.makes_security_group ? 1 : 0

  security_group_id = local.security_group_id
  description       = "The clusters and AWS"
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
  tags              = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "cluster" {
  for_each = local.in_vpc ? var.cluster_ingress : {}

  security_group_id            = each.value.security_group_id
  referenced_security_group_id = local.security_group_id
  ip_protocol                  = "tcp"
  from_port                    = each.value.port
  to_port                      = each.value.port
  tags                         = var.tags
}
