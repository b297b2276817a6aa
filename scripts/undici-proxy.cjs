// Stands for undici in the CLI, which alone takes a proxy from its environment.
const Dispatcher = require('../node_modules/undici/lib/dispatcher/dispatcher.js');

Dispatcher.prototype.connect = require('../node_modules/undici/lib/api/api-connect.js');
module.exports = {
  ...require('./undici-pool.cjs'),
  ProxyAgent: require('../node_modules/undici/lib/dispatcher/proxy-agent.js'),
};

// V8 would spend a tenth of a second on optimising undici's WebAssembly parser, which no command runs long enough to repay.
require('node:v8').setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');
