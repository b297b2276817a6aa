import type { Report } from '../reconcile/apply.ts';
import { subjectOf } from '../reconcile/apply.ts';

export const renderPlan = ({ changes }: Report): string =>
  changes.map((change) => `${change.action} ${subjectOf(change)}`).join('\n') || 'No changes.';

export const renderOutcome = ({ changes }: Report): string =>
  changes.map((change) => `${change.outcome} ${subjectOf(change)}`).join('\n');
