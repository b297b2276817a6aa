/** The built-in token that a call without one acts as. */
export const ANONYMOUS_ACCESSOR = '00000000-0000-0000-0000-000000000002';
