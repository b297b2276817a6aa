acl {
  tokens {
    agent = "{{ secret_id }}"
  }
}

# A service keeps the token that registered it, so it is defined here, where each reload registers it again.
service {
  name  = "web"
  port  = 8080
  token = "{{ secret_id }}"

  check {
    id  = "web"
    ttl = "10m"
  }
}
