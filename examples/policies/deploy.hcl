namespace "payments" {
  capabilities = ["list-jobs", "read-job", "submit-job"]
}
