# Three servers and two clients, which find each other by a tag.

locals {
  agents = { server = 3, client = 2 }
}

resource "aws_iam_role" "agent" {
  for_each = local.agents

  name_prefix = "nomad-${each.key}-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "agent" {
  for_each = local.agents

  role = aws_iam_role.agent[each.key].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "ec2:DescribeInstances", Resource = "*" },
      { Effect = "Allow", Action = "secretsmanager:GetSecretValue", Resource = aws_secretsmanager_secret.tls[each.key].arn },
    ]
  })
}

resource "aws_iam_instance_profile" "agent" {
  for_each = local.agents

  role = aws_iam_role_policy.agent[each.key].role
}

resource "aws_launch_template" "agent" {
  for_each = local.agents

  name_prefix            = "nomad-${each.key}-"
  image_id               = var.ami_id
  instance_type          = "m6i.large"
  vpc_security_group_ids = [aws_security_group.agents.id]
  user_data = base64encode(templatefile("${path.module}/user-data.sh.tftpl", {
    tls_secret = aws_secretsmanager_secret.tls[each.key].name
    config     = templatefile("${path.module}/nomad.hcl.tftpl", { role = each.key, servers = local.agents.server })
  }))

  iam_instance_profile {
    arn = aws_iam_instance_profile.agent[each.key].arn
  }

  metadata_options {
    http_tokens = "required"
  }
}

resource "aws_autoscaling_group" "agent" {
  for_each = local.agents

  name_prefix         = "nomad-${each.key}-"
  min_size            = each.value
  max_size            = each.value
  vpc_zone_identifier = var.subnet_ids
  target_group_arns   = each.key == "server" ? [aws_lb_target_group.servers.arn] : []
  min_elb_capacity    = each.key == "server" ? each.value : null

  launch_template {
    id      = aws_launch_template.agent[each.key].id
    version = aws_launch_template.agent[each.key].latest_version
  }

  tag {
    key                 = "nomad-prod"
    value               = each.key
    propagate_at_launch = true
  }

  depends_on = [
    aws_lb_listener.api,
    aws_secretsmanager_secret_version.tls,
    aws_vpc_security_group_egress_rule.all,
    aws_vpc_security_group_ingress_rule.between_agents,
    aws_vpc_security_group_ingress_rule.from_load_balancer,
  ]
}
