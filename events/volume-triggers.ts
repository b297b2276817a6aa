/** What the rules and the queue in front of `provision-volumes` must agree on with it. */

export const AUTO_SCALING = {
  source: 'aws.autoscaling',
  launched: 'EC2 Instance Launch Successful',
  terminated: 'EC2 Instance Terminate Successful',
} as const;

export const EC2 = {
  source: 'aws.ec2',
  stateChanged: 'EC2 Instance State-change Notification',
  states: ['running', 'terminated'],
} as const;

/** These may come from any source. Their `detail.steward` is the manifest's name. */
export const VOLUME_REQUESTED = 'Volume Requested';
export const VOLUME_RELEASED = 'Volume Released';

/** In seconds. */
export const VOLUME_QUEUE = {
  functionTimeout: 120,
  /** The pause between two tries of a message. */
  visibilityTimeout: 150,
  /** How long after it was sent a message is given up on. */
  patience: 15 * 60,
  /** More tries than fit in `patience`, so that only a message that the function cannot answer is a dead letter. */
  maxReceiveCount: 10,
} as const;
