rookery_library(security
  SOURCES credentials.cpp cyrus.cpp keytab.cpp sasl_client.cpp sasl_server.cpp subject.cpp tls_context.cpp
          tls_session.cpp tls_stream.cpp
  PUBLIC rookery::base
  PRIVATE OpenSSL::SSL PkgConfig::ROOKERY_SASL)
