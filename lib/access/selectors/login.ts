import { StewardError } from '../../core/errors.ts';
import { distinct } from '../../core/group-by.ts';
import { mapClaims, type Mapped } from './claims.ts';
import { Evaluator } from './evaluate.ts';
import { identityOf, type FieldValue, type Method } from './identity.ts';
import { parseSelector } from './parse.ts';
import { SelectorError, type Product } from './syntax.ts';

interface Rule {
  readonly selector: string;
  readonly bindType: string;
  readonly bindName: string;
  readonly bindVars?: { readonly name: string } | undefined;
}

export interface LoginMethod extends Method {
  readonly config: Method['config'] & {
    readonly boundAudiences?: readonly string[];
    readonly boundIssuer?: readonly string[];
  };
  readonly tokenNameFormat?: string | undefined;
  readonly bindingRules?: readonly Rule[] | undefined;
}

/** What a rule gives, with the claims filled in. */
export type Grant = Omit<Rule, 'selector'>;

export interface Verdict extends Rule {
  readonly matches: boolean;
  /** Why the selector could not be evaluated, which is no match. */
  readonly fault?: string;
}

export interface Login extends Mapped {
  readonly rules: readonly Verdict[];
  /** None, if there is a `refusal`. The server passes over a role or policy that it does not have. */
  readonly grants: readonly Grant[];
}

const NOMAD_NAME = /^[A-Za-z0-9-]{1,128}$/;
const CONSUL_IDENTITY = /^(?=.{1,256}$)[a-z0-9](?:[a-z0-9_-]*[a-z0-9])?$/;

/** By bind type. One name that does not fit fails the whole login. */
const NAMES: Record<Product, ReadonlyMap<string, RegExp>> = {
  nomad: new Map(Object.entries({ role: NOMAD_NAME, policy: NOMAD_NAME })),
  consul: new Map(
    Object.entries({
      role: /^[\w-]{1,256}$/,
      policy: /^[\w-]{1,256}$/,
      service: CONSUL_IDENTITY,
      node: CONSUL_IDENTITY,
    }),
  ),
};

/** Fills in each `${value.team}`, in lower case as the servers do. A claim that the login lacks is empty. */
function fillIn(template: string, fields: readonly FieldValue[]): string {
  return template.replaceAll(/\$\{([^}]*)\}?/g, (written, variable: string) => {
    const field = fields.find(({ path }) => path[0] !== 'list' && path.join('.') === variable.trim());
    // JavaScript alone makes two characters of this one.
    if (field)
      return String(field.value ?? '')
        .replaceAll('İ', 'i')
        .toLowerCase();
    throw new StewardError('unsupported', `Cannot tell what ${written} gives`, {
      remedy: 'Use only a field that the method has, as in ${value.team}.',
    });
  });
}

function grantOf({ bindType, bindName, bindVars }: Rule, fields: readonly FieldValue[]): Grant {
  const grant = { bindType, bindName: fillIn(bindName, fields) };
  return bindVars ? { ...grant, bindVars: { name: fillIn(bindVars.name, fields) } } : grant;
}

/** Claims that were written by hand seldom have an audience or an issuer, so only those that are given count. */
function refusalOfBounds({ type, config }: LoginMethod, claims: Record<string, unknown>): string | undefined {
  const isOutside = (claim: unknown, bound: readonly string[] = []): boolean =>
    claim !== undefined && bound.length > 0 && !bound.some((allowed) => [claim].flat().includes(allowed));
  if (isOutside(claims.aud, config.boundAudiences)) return 'The claim "aud" has none of `boundAudiences`.';
  if (type.toLowerCase() === 'jwt' && isOutside(claims.iss, config.boundIssuer))
    return 'The claim "iss" is not in `boundIssuer`.';
  return undefined;
}

/** Unlike a rule's name, a token's name in Nomad cannot do without a claim that it uses. */
function refusalOfName(
  { tokenNameFormat = '' }: LoginMethod,
  fields: readonly FieldValue[],
): string | undefined {
  const format = tokenNameFormat.replaceAll(/\s/g, '');
  const lacking = fields.find(
    ({ path, value }) => value === undefined && format.includes(`\${${path.join('.')}}`),
  );
  return lacking && `It lacks ${lacking.path.join('.')}, which \`tokenNameFormat\` uses.`;
}

/** What a server makes of a login with these claims, once it trusts their signature and times. */
export function tryLogin(product: Product, method: LoginMethod, claims: Record<string, unknown>): Login {
  const mapped = mapClaims(product, method, claims);
  const evaluator = new Evaluator(identityOf(method, mapped.fields), product);
  const rules = (method.bindingRules ?? []).map((rule): Verdict => {
    const selector = parseSelector(rule.selector, product);
    try {
      return { ...rule, matches: evaluator.matches(selector) };
    } catch (error) {
      if (error instanceof SelectorError) return { ...rule, matches: false, fault: error.message };
      throw error;
    }
  });

  const bound = rules.filter(({ matches }) => matches).map((rule) => grantOf(rule, mapped.fields));
  // Nomad stops at a management rule. It reads rules in the order of their random ids, so this is the most it gives.
  const management = bound.find(({ bindType }) => product === 'nomad' && bindType === 'management');
  const grants = management ? [management] : distinct(bound);
  const invalid = grants.find(
    ({ bindType, bindName }) => NAMES[product].get(bindType)?.test(bindName) === false,
  );
  const refusal =
    refusalOfBounds(method, claims) ??
    mapped.refusal ??
    (product === 'nomad' ? refusalOfName(method, mapped.fields) : undefined) ??
    (invalid && `A rule gives the ${invalid.bindType} "${invalid.bindName}", which is not a valid name.`);
  return { ...mapped, rules, refusal, grants: refusal ? [] : grants };
}
