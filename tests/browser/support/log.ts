const HOUR = 3_600_000;

/**
 * A combined log of 100 clients, each with one burst on /content two days ago. The first sends 3 requests and each
 * next one 3 more, so 34 go over the limit of 200, and none is an outlier.
 */
export function accessLog(): string {
  const start = Math.floor(Date.now() / HOUR - 48) * HOUR;
  const lines = Array.from({ length: 100 }, (_, client) => {
    const [, day, month, year, time] = new Date(start + client * 10_000).toUTCString().split(" ");
    const stamp = `${[day, month, year].join("/")}:${time ?? ""} +0000`;
    return `203.0.113.${client + 1} - - [${stamp}] "GET /content/7 HTTP/1.1" 200 512 "-" "-"\n`.repeat(
      3 * (client + 1),
    );
  });
  return lines.join("");
}
