# Any id, ARN, name or address may be known only at apply. That is why an optional one is wrapped in an object: the plan
# can then tell that it is there. A whole resource will do, as in `encryption_key = aws_kms_key.tokens`.

variable "addresses" {
  description = "The URL of each cluster that has no `address` in the manifest, by its name there."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for url in values(var.addresses) : can(regex("^https?://[^\\s/@?#\"\\\\]+(/[^\\s?#\"\\\\]*)?$", url))])
    error_message = "Each address must be a URL such as https://nomad.internal:4646."
  }
}

variable "vpc" {
  description = "Where the functions run. The subnets need a route to the clusters, and NAT or `vpc_endpoints`. Their route tables are needed only for an endpoint for S3. Without a VPC, the clusters must be reachable from the internet."
  type        = object({ id = string, subnet_ids = list(string), route_table_ids = optional(list(string), []) })
  default     = null
}

variable "vpc_endpoints" {
  description = "The services to add endpoints for, or [\"all\"] for each that the functions call. `vpc` may then have only one subnet in each zone."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "security_group" {
  description = "The functions' security group. By default the module makes one that allows all outbound traffic."
  type        = object({ id = string })
  default     = null
}

variable "cluster_ingress" {
  description = "Security groups that are to admit the functions on a TCP port, under any keys. The rules are made before the deployment calls the clusters."
  type        = map(object({ security_group_id = string, port = number }))
  default     = {}
  nullable    = false
}

variable "auto_scaling_groups" {
  description = "The names of the groups whose instances get volumes and are drained, each under a lasting label. To change a label, remove the group in one apply and add it in the next."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = length(distinct(values(var.auto_scaling_groups))) == length(var.auto_scaling_groups)
    error_message = "Each group may be given only once."
  }
}

variable "spot_interruptions" {
  description = "Drains a node when EC2 warns that it will interrupt its Spot Instance."
  type        = bool
  default     = false
  nullable    = false
}

variable "ec2_state_changes" {
  description = "Brings volumes up to date, and purges nodes, for every EC2 instance of the account and region."
  type        = bool
  default     = false
  nullable    = false
}

variable "existing_secrets" {
  description = "The tokens, as cluster/token, whose secrets exist already, or [\"all\"]. The stack rotates them and does not make them."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "encryption_key" {
  description = "The KMS key of the tokens' secrets, in place of aws/secretsmanager. Its policy must let IAM grant its use."
  type        = object({ arn = string })
  default     = null
}

variable "referenced_keys" {
  description = "Other KMS keys that encrypt secrets or parameters which the manifest refers to, or their replicas. A key in another region needs its `region`."
  type        = list(object({ arn = string, region = optional(string, "local") }))
  default     = []
  nullable    = false
}

variable "event_bus" {
  description = "Where Steward publishes its events and takes volume requests from, in place of the default bus."
  type        = object({ arn = string })
  default     = null
}

variable "alarm_topic" {
  description = "The topic that the alarms notify, in place of a new one. Its policy must let CloudWatch publish."
  type        = object({ arn = string })
  default     = null
}

variable "alarm_emails" {
  description = "Addresses to subscribe to the alarms. Each must confirm. With no subscriber, a token could expire unnoticed."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "alarms" {
  description = "Whether to make the alarms."
  type        = bool
  default     = true
  nullable    = false
}

variable "dashboard" {
  description = "Whether to make the dashboard."
  type        = bool
  default     = true
  nullable    = false
}

variable "wait_for_clusters" {
  description = "Has an apply that changes the manifest wait for the sync and for working tokens, and fail without them."
  type        = bool
  default     = true
  nullable    = false
}

variable "run_every_minutes" {
  description = "The time between scheduled runs, from 1 to 60. By default 15."
  type        = number
  default     = null
}

variable "log_retention_days" {
  description = "How long the functions' logs are kept. By default 90."
  type        = number
  default     = null
}

variable "bucket" {
  description = "A bucket in this region for the template and the zips, in place of a new private one. They go under the stack's name."
  type        = object({ id = string })
  default     = null
}

variable "cloudformation_role_arn" {
  description = "A role for CloudFormation to deploy as, in place of the caller."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the module's resources. CloudFormation passes them on to the stack's."
  type        = map(string)
  default     = {}
  nullable    = false
}
