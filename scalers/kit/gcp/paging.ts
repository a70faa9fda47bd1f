import type { ApiRequest } from "../http/request.js";

/** How Google's lists lead to their next page. */
export const byPageToken = {
  next: ({ nextPageToken: pageToken }: { nextPageToken?: string }): ApiRequest | undefined =>
    pageToken ? { search: { pageToken } } : undefined,
};
