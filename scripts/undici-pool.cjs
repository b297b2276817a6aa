// Stands for undici in the bundles. Its index also loads fetch, WebSocket, caches and mocks, at every cold start.
const Dispatcher = require('../node_modules/undici/lib/dispatcher/dispatcher.js');

Dispatcher.prototype.request = require('../node_modules/undici/lib/api/api-request.js');
module.exports = { Pool: require('../node_modules/undici/lib/dispatcher/pool.js') };
