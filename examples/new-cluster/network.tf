# The agents talk to each other, and the API is behind a load balancer that passes TLS through.

resource "aws_security_group" "agents" {
  name_prefix = "nomad-agents-"
  vpc_id      = var.vpc_id
}

resource "aws_security_group" "api" {
  name_prefix = "nomad-api-"
  vpc_id      = var.vpc_id
}

resource "aws_vpc_security_group_egress_rule" "all" {
  for_each = { agents = aws_security_group.agents.id, api = aws_security_group.api.id }

  security_group_id = each.value
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_vpc_security_group_ingress_rule" "between_agents" {
  security_group_id            = aws_security_group.agents.id
  referenced_security_group_id = aws_security_group.agents.id
  ip_protocol                  = "-1"
}

resource "aws_vpc_security_group_ingress_rule" "from_load_balancer" {
  security_group_id            = aws_security_group.agents.id
  referenced_security_group_id = aws_security_group.api.id
  ip_protocol                  = "tcp"
  from_port                    = 4646
  to_port                      = 4646
}

resource "aws_lb" "nomad" {
  name_prefix                      = "nomad-"
  load_balancer_type               = "network"
  internal                         = true
  subnets                          = var.subnet_ids
  security_groups                  = [aws_security_group.api.id]
  enable_cross_zone_load_balancing = true
}

resource "aws_lb_target_group" "servers" {
  name_prefix = "nomad-"
  vpc_id      = var.vpc_id
  protocol    = "TCP"
  port        = 4646
}

resource "aws_lb_listener" "api" {
  load_balancer_arn = aws_lb.nomad.arn
  protocol          = "TCP"
  port              = 4646

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.servers.arn
  }
}
