// A custom resource's function in the CDK's wrapper, whole. Its answer to CloudFormation is returned, not sent over HTTPS.
const path = require('node:path');

const entrypoint = require(path.join(process.env.PROVIDER_ASSET, '__entrypoint__.js'));

exports.handler = async (event, context) => {
  let answer;
  entrypoint.external.sendHttpRequest = async (_request, body) => {
    answer = body;
  };
  await entrypoint.handler(event, context);
  return answer;
};
