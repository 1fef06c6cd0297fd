/** Returns a function that calls `callback` once `delayMilliseconds` have passed since its last call. */
export function debounce(delayMilliseconds: number, callback: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(callback, delayMilliseconds);
  };
}
