// Where an AWS service is in each partition. A test compares the domains with those in AWS's SDK.
import { type AwsEndpoint, regionOf } from "./identity.js";

export interface AwsHost {
  /** What it is called in an IAM action: `dynamodb`. */
  name: string;
  /** The start of its host name, if that is not `name`: `streams.dynamodb`. */
  hostPrefix?: string;
  /** The end of the variable with which an operator replaces its endpoint, `AWS_ENDPOINT_URL_<id>`. */
  id: string;
}

/** The start of a region's name, its domain, and its domain for IPv4 and IPv6 together. */
const PARTITIONS = [
  ["cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"],
  ["eusc-", "amazonaws.eu", "api.amazonwebservices.eu"],
  ["us-iso-", "c2s.ic.gov", "api.aws.ic.gov"],
  ["us-isob-", "sc2s.sgov.gov", "api.aws.scloud"],
  ["us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"],
  ["eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"],
] as const;

const isOn = (variable: string): boolean => process.env[variable]?.toLowerCase() === "true";

function hostOf({ name, hostPrefix = name, id }: AwsHost, region: string): string {
  const partition = PARTITIONS.find(([start]) => region.startsWith(start));
  const [, domain, dualStackDomain] = partition ?? ["", "amazonaws.com", "api.aws"];
  const fips = isOn("AWS_USE_FIPS_ENDPOINT") ? "-fips" : "";
  const isGovCloud = region.startsWith("us-gov-");
  const hasOldDomain = domain.startsWith("amazonaws.com");
  if (!isOn("AWS_USE_DUALSTACK_ENDPOINT")) {
    // In GovCloud the usual host is the FIPS one, except for Secrets Manager.
    return `${hostPrefix}${isGovCloud && id !== "SECRETS_MANAGER" ? "" : fips}.${region}.${domain}`;
  }
  // These services have rules of their own.
  if (id === "SECRETS_MANAGER" && hasOldDomain) return `${hostPrefix}${fips}.${region}.${domain}`;
  if (id === "CLOUDWATCH" && isGovCloud) return `${hostPrefix}.${region}.${dualStackDomain}`;
  return `${hasOldDomain ? hostPrefix.replace(".", "-") : hostPrefix}${fips}.${region}.${dualStackDomain}`;
}

export function awsServiceUrl(service: AwsHost, { identity, url }: AwsEndpoint): URL {
  const operators = process.env[`AWS_ENDPOINT_URL_${service.id}`] || process.env.AWS_ENDPOINT_URL;
  return new URL(url ?? (operators || `https://${hostOf(service, regionOf(identity))}`));
}
