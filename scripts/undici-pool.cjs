// Stands for undici in the bundles. Its index also loads fetch, WebSocket, caches and mocks, at every cold start.
const Pool = require('../node_modules/undici/lib/dispatcher/pool.js');

Pool.prototype.request = require('../node_modules/undici/lib/api/api-request.js');
module.exports = { Pool };
