# Not the stack's outputs, of which there may be only 200, and which would not know the ARN of an existing secret.
data "aws_secretsmanager_secret" "token" {
  for_each = local.synth.tokens

  name       = each.value
  depends_on = [aws_cloudformation_stack.this]
}

output "token_secret_arns" {
  description = "The ARN of each token's secret, by cluster/token. Unknown in a plan that updates the stack."
  value       = { for token, secret in data.aws_secretsmanager_secret.token : token => secret.arn }
}

output "token_secret_names" {
  description = "The name of each token's secret, by cluster/token. Known in every plan, so use it where a change replaces something, as in user data."
  value       = local.synth.tokens
  depends_on  = [aws_cloudformation_stack.this]
}

output "security_group_id" {
  description = "The functions' security group, or null outside a VPC."
  value       = local.security_group_id
}

output "alarm_topic_arn" {
  description = "The topic that the alarms notify."
  value       = aws_cloudformation_stack.this.outputs["AlarmTopic"]
}

output "stack_name" {
  description = "The name of the CloudFormation stack, whose events say why a deployment failed."
  value       = aws_cloudformation_stack.this.name
}
