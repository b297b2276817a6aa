# For Nomad's servers: gives each service and task an identity that Consul's auth method accepts.
consul {
  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }

  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}
