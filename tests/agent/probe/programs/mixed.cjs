// Compiled code, native buffers, the thread pool, a worker and a chosen exit status.
const crypto = require('crypto');
const zlib = require('zlib');
const {Worker, isMainThread, parentPort} = require('worker_threads');

function digest() {
  const hash = crypto.createHash('sha256');
  for (let i = 0; i < 5000; i++) hash.update(Buffer.alloc(5000, JSON.stringify({i})));
  return hash.digest('hex');
}

if (isMainThread) {
  new Worker(__filename).on('message', theirs => {
    zlib.gzip(theirs + digest(), (error, packed) => {
      console.log(error, zlib.gunzipSync(packed).toString());
      process.exitCode = 3;
    });
  });
} else {
  parentPort.postMessage(digest());
}
