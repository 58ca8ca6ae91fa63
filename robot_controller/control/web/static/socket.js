// The server sends something every five seconds, so a longer silence is a dead connection.
const DEAD_AFTER = 15_000;
const RETRY_AFTER = 1000;

/** Pass on each message of a WebSocket, and reconnect for ever. The first batch is `replayed`. */
export function follow(path, onMessage, onLost = () => {}) {
  const socket = new WebSocket(new URL(path, location.href.replace(/^http/, "ws")));
  let replayed = true;
  let watchdog = setTimeout(giveUp, DEAD_AFTER);

  function giveUp() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    onLost();
    setTimeout(follow, RETRY_AFTER, path, onMessage, onLost);
  }

  socket.onclose = giveUp;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, DEAD_AFTER);
    for (const message of JSON.parse(data)) onMessage({ ...message, replayed });
    replayed = false;
  };
}
