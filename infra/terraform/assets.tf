# The template and the zips, each under the hash of its content.

locals {
  bucket        = var.bucket == null ? aws_s3_bucket_policy.assets[0].bucket : var.bucket.id
  template_hash = filesha256("${path.module}/template.json")
  zips          = { for name, hash in local.synth.files : basename(name) => hash if startswith(name, "assets/") }
}

resource "aws_s3_bucket" "assets" {
  count = var.bucket == null ? 1 : 0

  bucket_prefix = "steward-assets-"
  tags          = var.tags
}

resource "aws_s3_bucket_public_access_block" "assets" {
  count = var.bucket == null ? 1 : 0

  bucket                  = aws_s3_bucket.assets[0].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_policy" "assets" {
  count = var.bucket == null ? 1 : 0

  bucket = aws_s3_bucket_public_access_block.assets[0].bucket
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = [aws_s3_bucket.assets[0].arn, "${aws_s3_bucket.assets[0].arn}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }]
  })
}

resource "aws_s3_object" "zip" {
  for_each = local.zips

  bucket = local.bucket
  key    = "${local.synth.stack}/${each.key}"
  source = "${path.module}/assets/${each.key}"

  # A rollback needs the old zips. This keeps them until an update of the stack has succeeded.
  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_s3_object" "template" {
  bucket       = local.bucket
  key          = "${local.synth.stack}/${local.template_hash}.json"
  source       = "${path.module}/template.json"
  content_type = "application/json"
}
