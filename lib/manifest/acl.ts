/** The ACL keys of a Nomad cluster. */
export const nomadAcl = {};

/** The ACL keys of a Consul cluster. */
export const consulAcl = {};
