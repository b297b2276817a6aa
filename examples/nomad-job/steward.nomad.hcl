# Steward with no CDK and no Lambda. Run it from the manifest's folder: nomad job run steward.nomad.hcl
job "steward" {
  type = "batch"

  # Any job on these nodes can use their instance role, and with it Steward's management token.
  node_pool = "steward"

  periodic {
    crons            = ["*/15 * * * *"]
    prohibit_overlap = true
  }

  # A group for each, so that a sync that fails holds up no rotation.
  dynamic "group" {
    for_each = { apply = ["apply", "--yes"], sweep = ["sweep"] }
    labels   = [group.key]

    content {
      # The next run is the retry.
      restart {
        attempts = 0
      }
      reschedule {
        attempts = 0
      }

      task "steward" {
        driver       = "exec"
        kill_timeout = "30s"

        config {
          command = "steward"
          args    = concat(["--file", "local/steward.yaml"], group.value)
        }

        env {
          AWS_REGION = "us-east-1"
          # Nomad sets it for each task, and Steward would take it for the cluster's `region`.
          NOMAD_REGION = ""
        }

        template {
          destination = "local/steward.yaml"
          data        = file("steward.yaml")
          # So that no {{ in the manifest is taken for a template.
          left_delimiter = "<no template>"
        }

        resources {
          memory = 512
        }
      }
    }
  }
}
