/* Keeping an Elasticsearch or OpenSearch index equal to a table. */
#ifndef HTTP_BULK_H
#define HTTP_BULK_H

#include "client.h"

weft_status bulk_apply(client *service, const weft_delivery *delivery, weft_error *error);

#endif
