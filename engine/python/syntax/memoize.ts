/** Caches the result of `compute` for each key. */
export function memoize<K, V>(compute: (key: K) => V): (key: K) => V {
  return memoizeIn(new Map<K, V>(), compute);
}

/**
 * An object that stores its own `memoizeWeakly` results. A WeakMap value survives until a full garbage collection,
 * which is costly if it references a short-lived syntax tree.
 */
export class CacheOwner {
  readonly cachedResults = new Map<unknown, unknown>();
}

/** Caches the result of `compute` for each object, until that object is garbage collected. */
export function memoizeWeakly<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const getWeaklyCached = memoizeIn(new WeakMap<K, V>(), compute);
  return (key) => {
    if (!(key instanceof CacheOwner)) return getWeaklyCached(key);
    if (!key.cachedResults.has(compute)) key.cachedResults.set(compute, compute(key));
    return key.cachedResults.get(compute) as V;
  };
}

interface Cache<K, V> {
  get(key: K): V | undefined;
  has(key: K): boolean;
  set(key: K, value: V): unknown;
}

function memoizeIn<K, V>(cache: Cache<K, V>, compute: (key: K) => V): (key: K) => V {
  return (key) => {
    const cachedValue = cache.get(key);
    if (cachedValue !== undefined || cache.has(key)) return cachedValue as V;
    const value = compute(key);
    cache.set(key, value);
    return value;
  };
}

/** Calls `compute` on first use and caches its result. */
export function lazy<V>(compute: () => V): () => V {
  const getValue = memoize<void, V>(compute);
  return () => getValue();
}

/** Copies a substring for long-term storage. V8 would otherwise retain the entire parent string of a long slice. */
export function detachSlice(slice: string): string {
  return slice.length < 13 ? slice : Buffer.from(slice).toString();
}
