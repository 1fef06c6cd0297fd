import { locateProject, readProject, type Project } from "../../project/project.js";

const VARIABLE_PATTERN = /\$\{?(\w+)/g;
const HOST_PATTERN = /^[\w+]+:\/\/(?:[^/]*@)?([^/]*)/;
const LOOPBACK_PATTERN = /^(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?$/;

interface Endpoint {
  url?: string;
  username?: string;
  password?: string;
}

export function listReferencedVariables({ url, username, password }: Endpoint): string[] {
  return [...[url, username, password].join(" ").matchAll(VARIABLE_PATTERN)].map(([, name = ""]) => name);
}

/** Reads the project for a command that runs none of its code, but queries the indexes that it configures. */
export async function readProjectWithConsent(
  directory: string,
  requestConsent: (exposedVariables: string[]) => Promise<void>,
): Promise<Project> {
  const project = await readProject(await locateProject(directory));
  const exposedVariables = listExposedVariables(project);
  if (exposedVariables.length > 0) await requestConsent(exposedVariables);
  return project;
}

/**
 * The user's environment variables that the project's URLs would send to a remote host, each as "NAME to host". The
 * repository controls both, so even a command that needs no other consent must request it for these.
 */
function listExposedVariables({ indexes, declarations, uvSettings }: Project): string[] {
  const endpoints: Endpoint[] = [...indexes, ...declarations];
  const exposedVariables = endpoints.flatMap(({ url = "", username, password }) => {
    const host = HOST_PATTERN.exec(url)?.[1] ?? url;
    if (url.startsWith("file:") || (LOOPBACK_PATTERN.test(host) && !/^[^/]*\/\/[^/]*[#?\\]/.test(url))) return [];
    const names = listReferencedVariables({ url, username, password });
    return names.filter((name) => process.env[name]).map((name) => `${name} to ${host}`);
  });
  const proxyHosts = [uvSettings["http-proxy"], uvSettings["https-proxy"]]
    .filter((url) => typeof url === "string")
    .map((url) => (URL.canParse(url) && new URL(url).host) || url)
    .filter((host) => !LOOPBACK_PATTERN.test(host));
  return [...new Set([...exposedVariables, ...proxyHosts.map((host) => `your index credentials to ${host}`)])];
}
