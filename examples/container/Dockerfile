FROM scratch
COPY pipeline /
CMD ["/pipeline"]
