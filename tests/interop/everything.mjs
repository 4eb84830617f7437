// Runs server-everything on the port in the first argument.
import { Server } from 'node:net';
import process from 'node:process';

// It has no setting for its address, and would show its environment to the whole network.
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, callback) {
  return listen.call(this, Number(port), '127.0.0.1', callback);
};
process.env.PORT = process.argv[2];
await import('@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js');
