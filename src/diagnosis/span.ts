/** Such as `3 s` or `20 min`. */
export function span(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7_200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3_600)} h`;
}

/** Such as `since 2027-01-05T08:00:00Z, 20 min ago`. */
export const describeSince = (time: string, now: number): string =>
  `since ${time}, ${span(now - Date.parse(time))} ago`;
