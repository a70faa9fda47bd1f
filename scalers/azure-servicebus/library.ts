// Importing through this file lets the bundler drop the library's AMQP client.
export { ServiceBusAdministrationClient } from "@azure/service-bus";
