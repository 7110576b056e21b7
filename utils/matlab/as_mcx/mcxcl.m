function varargout = mcxcl(cfg)
% MCXCL  Stands in for MCXLAB-CL's MEX function. See MCX.
[varargout{1:max(nargout, 1)}] = mcx(cfg);
end
