import { expect, test } from 'vitest';
import { proxyInEnvironment } from '../../../lib/manifest/proxies.ts';

const proxyOf = (url, env) => proxyInEnvironment(env, new URL(url))?.reveal();

test.each([
  ['https://a.test', { HTTPS_PROXY: 'http://s', HTTP_PROXY: 'http://p' }, 'http://s'],
  ['http://a.test', { HTTPS_PROXY: 'http://s', HTTP_PROXY: 'http://p' }, 'http://p'],
  ['https://a.test', { HTTP_PROXY: 'http://p' }, undefined],
  ['https://a.test', { HTTPS_PROXY: 'http://s', https_proxy: 'http://l' }, 'http://s'],
  ['https://a.test', { HTTPS_PROXY: '', https_proxy: 'u:p@l:3128' }, 'http://u:p@l:3128'],
  ['https://a.test', { HTTPS_PROXY: 'socks5h://s' }, 'socks5://s'],
  ['https://a.test', { HTTPS_PROXY: 'http://s', no_proxy: 'a.test' }, undefined],
])('%s with %j goes through %s', (url, env, proxy) => {
  expect(proxyOf(url, env)).toBe(proxy);
});

test.each([
  ['', ['localhost', '127.0.0.2:4646', '[::1]'], ['a.test', 'a.test.', '192.0.2.1']],
  ['*', ['a.test', '192.0.2.1'], []],
  ['x.test, A.test ', ['a.test', 'b.a.test:4646'], ['ba.test', 'a.test.b']],
  ['.a.test,*.b.test', ['x.a.test', 'x.b.test'], ['a.test', 'b.test']],
  ['a.test:4646,b.test:443', ['a.test:4646', 'b.test'], ['a.test', 'b.test:4646']],
  ['192.0.2.0/25,2001:db8::/32', ['192.0.2.127', '[2001:db8::1]:4646'], ['192.0.2.128', '[3fff::1]']],
  ['192.0.2.1,192.0.2.2:4646', ['192.0.2.1:1', '192.0.2.2:4646'], ['192.0.2.2', '192.0.2.11']],
  ['2001:db8::1,[2001:db8::2]:4646', ['[2001:db8::1]', '[2001:db8::2]:4646'], ['[2001:db8::2]']],
  ['192.0.2.0/33,192.0.2.0/,:443,,2.1', [], ['192.0.2.1', 'a.test']],
])('NO_PROXY=%s exempts %j and not %j', (NO_PROXY, exempt, proxied) => {
  const isDirect = (host) => !proxyOf(`https://${host}`, { HTTPS_PROXY: 'http://s', NO_PROXY });

  expect([...exempt, ...proxied].filter(isDirect)).toEqual(exempt);
});

test.each(['ftp://u:canary@s', 'http://u:canary#@s'])(
  'S1: the bad proxy %s is refused, and not quoted',
  (url) => {
    expect(() => proxyOf('https://a.test', { HTTPS_PROXY: url })).toThrow(
      /^HTTPS_PROXY is not the URL(?!.*canary)/,
    );
  },
);
