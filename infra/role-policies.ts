import { ManagedPolicy, PolicyStatement, type Conditions, type Role } from 'aws-cdk-lib/aws-iam';
import { Aws, Token } from 'aws-cdk-lib/core';
import { StewardError } from '../lib/core/errors.ts';

// IAM counts characters without white space: 10,240 for a role's own policies, and 6,144 for a managed one.
const INLINE_ROOM = 9000;
const MANAGED_ROOM = 6144 - '{"Statement":[],"Version":"2012-10-17"}'.length;
/** A role's quota, unless AWS was asked to raise it. */
const MAX_MANAGED_POLICIES = 10;
/** What the CDK counts for an ARN. The inline policy must fit by its count too, since it cannot split a statement. */
const CDK_ARN_SIZE = 153;
/** For an ARN that is known only at deploy time. */
const UNKNOWN_SIZE = 300;

/** The most characters that a value can take in the deployed policy, with its comma. */
function sizeOf(value: unknown): number {
  const text = JSON.stringify(value)
    .replaceAll(Aws.PARTITION, 'aws-us-gov')
    .replaceAll(Aws.REGION, 'ap-southeast-10')
    .replaceAll(Aws.ACCOUNT_ID, '123456789012');
  return Token.isUnresolved(text) ? UNKNOWN_SIZE : text.length + 1;
}

/** A role's grants: in its own policy while they fit, and then in as few managed policies as they need. */
export class RolePolicies {
  readonly #role: Role;
  readonly #functionName: string;
  readonly #managed: ManagedPolicy[] = [];
  #inlineRoom = INLINE_ROOM;
  /** In the newest managed policy. */
  #managedRoom = 0;

  constructor(role: Role, functionName: string) {
    this.#role = role;
    this.#functionName = functionName;
  }

  allow(actions: string[], resources: string[], conditions?: Conditions): void {
    if (resources.length === 0) return;
    const frame = sizeOf({ Action: actions, Condition: conditions, Effect: 'Allow', Resource: [] });
    const inlineSize = resources.reduce((sum, arn) => sum + Math.max(sizeOf(arn), CDK_ARN_SIZE), frame);
    if (inlineSize <= this.#inlineRoom) {
      this.#inlineRoom -= inlineSize;
      this.#role.addToPolicy(new PolicyStatement({ actions, resources, conditions }));
      return;
    }

    let statement: PolicyStatement | undefined;
    for (const arn of resources) {
      if (!statement || sizeOf(arn) > this.#managedRoom) {
        statement = new PolicyStatement({ actions, conditions });
        this.#policyWithRoomFor(frame + sizeOf(arn)).addStatements(statement);
        this.#managedRoom -= frame;
      }
      statement.addResources(arn);
      this.#managedRoom -= sizeOf(arn);
    }
  }

  #policyWithRoomFor(size: number): ManagedPolicy {
    const newest = this.#managed.at(-1);
    if (newest && size <= this.#managedRoom) return newest;
    if (this.#managed.length === MAX_MANAGED_POLICIES) {
      throw new StewardError(
        'undeployable',
        `${this.#functionName} needs more secrets than the policies of one IAM role can name`,
        {
          remedy:
            'Keep several values in one JSON secret and refer to each by `field`, or move some declarations to a second manifest, with another `name` and a stack of its own.',
        },
      );
    }
    // Inside the role's construct, so that whatever waits for the role waits for this too.
    const policy = new ManagedPolicy(this.#role, `Access${this.#managed.length + 1}`, {
      roles: [this.#role],
    });
    this.#managed.push(policy);
    this.#managedRoom = MANAGED_ROOM;
    return policy;
  }
}
