// The build makes this a file of its own, which is loaded only for a manifest that delivers to a parameter.
export {
  GetParameterCommand,
  GetParameterHistoryCommand,
  PutParameterCommand,
  SSMClient,
} from '@aws-sdk/client-ssm';
