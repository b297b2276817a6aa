# Nothing here may fail, or a deleted secret or a stack that rolled back would stop every plan of the caller's root.
locals {
  stack_outputs   = merge(aws_cloudformation_stack.this.outputs, {})
  alarm_topic_arn = lookup(local.stack_outputs, "AlarmTopic", null)
  secret_arns = merge([
    for name, json in local.stack_outputs : jsondecode(json) if startswith(name, "TokenSecretArns")
  ]...)
}

output "token_secret_arns" {
  description = "The ARN of each token's secret, by cluster/token. Unknown in a plan that updates the stack."
  value       = { for token in keys(local.synth.tokens) : token => lookup(local.secret_arns, token, null) }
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
  value       = local.alarm_topic_arn
}

output "stack_name" {
  description = "The name of the CloudFormation stack, whose events say why a deployment failed."
  value       = aws_cloudformation_stack.this.name
}
