"""What every route stands on: the gateway, bodies, limits, paging and the OpenAPI document."""
