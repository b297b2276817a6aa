/** The volume keys of a Nomad cluster. */
export const nomadVolumes = {};
