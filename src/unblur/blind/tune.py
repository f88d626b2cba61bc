P = dict(p0=.8,p1=2.,pn=1.4,c0=.016,c1=.37,nc=6,wi=.07,sal=5.5,res=.2,rob=1.6,rr=.25,gam=.045,sm=.004,l1=.02,cut=.07,cutf=.02,kit=24,mar=1.5,gr=1.1,rounds=5,ratio=.72,start=37,isl=.02,
 ns=3.,nf=.1,nsal=3.,nres=.3,ngam=.02,nsm=.004,nl1=.01,ncut=.02,nr=0,est=1,nrob=1.6,bord=1,dirn=0.,ksm=0.,fsm=0.,sq=0.,fr=.04)
